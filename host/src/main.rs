//! The `host` program.

fn main() -> std::process::ExitCode {
    gale_host::cli::main()
}
