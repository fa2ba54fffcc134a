package bench.storm;

import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.utils.Utils;

/** A multilang bolt that emits words. Its input must be tracked, so that the end follows its acks. */
final class Shell extends Step {
  private final ShellBolt child;

  Shell(String... command) {
    super("word");
    child = new ShellBolt(command);
    child.changeChildCWD(false);
  }

  @Override
  public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector out) {
    child.prepare(config, context, out);
    super.prepare(config, context, out);
  }

  @Override
  public void execute(Tuple input) {
    if (input.getSourceStreamId().equals(Utils.DEFAULT_STREAM_ID)) {
      process(input);
    } else {
      super.execute(input);
    }
  }

  @Override
  void process(Tuple input) {
    child.execute(input);
  }
}
