//! The `host` program under a second name, since a DNS tool is called `host` too.

fn main() -> std::process::ExitCode {
    gale_host::cli::main()
}
