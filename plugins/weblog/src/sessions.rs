//! Counting in one task.

use gale_plugin_api::prelude::*;

use crate::visit::Visit;

pub struct Sessions {
    count: u64,
}

impl Bolt for Sessions {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["count"]).max_parallelism(1))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Sessions { count: 0 })
    }

    fn execute(&mut self, line: Tuple, _: &mut Output) -> Result {
        if Visit::parse(line.text(0)?)?.is_some_and(|visit| visit.session.is_some()) {
            self.count += 1;
        }
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        out.emit(self.count);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn counts_only_lines_with_a_session_id() -> Result {
        let mut sessions = TestBolt::of::<Sessions>().input(["line"]).open()?;
        sessions.send("example.com\tab12\t2026-01-05 08:00:00\t192.0.2.1")?;
        sessions.send("example.com\t\t2026-01-05 08:00:01\t192.0.2.2")?;
        sessions.send("example.com\t-\t2026-01-05 08:00:02\t2001:db8::1")?;
        sessions.send("\"example.com\"\t\"\"\t\"08:00:03\"\t\"192.0.2.3\"\t")?;
        sessions.send("")?;
        sessions.end()?;
        assert_eq!(sessions.emitted(), [1]);
        Ok(())
    }

    #[test]
    fn rejects_a_header_and_another_separator() -> Result {
        let lines = ["site\tsession\ttime\taddress", "example.com,ab12,08:00,192.0.2.1"];
        let mut sessions = TestBolt::of::<Sessions>().input(["line"]).open()?;
        assert!(sessions.send_all(lines).is_err());
        assert_eq!(sessions.rejected(), lines);
        Ok(())
    }
}
