//! Counting in several tasks, none of which sees the whole log.

use std::collections::HashMap;

use gale_plugin_api::prelude::*;

use crate::visit::Visit;

pub struct Views {
    task: u32,
    count: u64,
}

impl Bolt for Views {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["task", "count"]))
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Views { task: context.task_id, count: 0 })
    }

    fn execute(&mut self, line: Tuple, out: &mut Output) -> Result {
        if Visit::parse(line.text(0)?)?.is_some() {
            self.count += 1;
            out.emit((self.task, self.count));
        }
        Ok(())
    }
}

pub struct Sum {
    task: Field,
    count: Field,
    latest: HashMap<i64, i64>,
}

impl Bolt for Sum {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["task", "count"])?;
        Ok(Spec::emits(["total"]).max_parallelism(1))
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        let (task, count) = (context.field("task")?, context.field("count")?);
        Ok(Sum { task, count, latest: HashMap::new() })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        self.latest.insert(tuple.int(&self.task)?, tuple.int(&self.count)?);
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        out.emit(self.latest.values().sum::<i64>());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn each_task_emits_its_id_and_running_count() -> Result {
        let mut views = TestBolt::of::<Views>().input(["line"]).task(2, 4).open()?;
        views.send_all(["example.com\t\t08:00\t192.0.2.1"; 2])?;
        assert_eq!(views.emitted(), [(3, 1), (3, 2)]);
        Ok(())
    }

    #[test]
    fn only_the_latest_count_of_each_task_is_summed() -> Result {
        let mut sum = TestBolt::of::<Sum>().input(["task", "count"]).open()?;
        sum.send_all([(3, 1), (4, 1), (3, 2)])?;
        sum.end()?;
        assert_eq!(sum.emitted(), [3]);
        Ok(())
    }
}
