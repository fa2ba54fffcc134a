package bench.storm;

import bench.Pass;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** A bolt that anchors and acks, and finishes once every upstream task has marked its end. */
abstract class Step extends BaseRichBolt {
  private final Fields outputs;
  private transient OutputCollector collector;
  private transient int upstreamTasks;
  private transient int endsSeen;

  Step(String... outputs) {
    this.outputs = new Fields(outputs);
  }

  /** Readies the step for a pass. */
  void reset() {}

  abstract void process(Tuple input) throws IOException;

  void finish() {}

  final void emit(Tuple anchor, List<Object> values) {
    collector.emit(anchor, values);
  }

  @Override
  public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector out) {
    collector = out;
    for (var source : context.getThisSources().keySet()) {
      if (source.get_streamId().equals(Chain.END)) {
        upstreamTasks += context.getComponentTasks(source.get_componentId()).size();
      }
    }
    reset();
    Chain.TASKS_OPENED.release();
  }

  @Override
  public void execute(Tuple input) {
    if (input.getSourceStreamId().equals(Chain.END)) {
      upstreamEnded();
      return;
    }
    try {
      if (input.getSourceStreamId().equals(Chain.NUDGE)) {
        collector.emit(Chain.NUDGE, input, new Values());
      } else {
        process(input);
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    collector.ack(input);
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(outputs);
    declarer.declareStream(Chain.END, new Fields());
    declarer.declareStream(Chain.NUDGE, new Fields());
  }

  private void upstreamEnded() {
    if (++endsSeen < upstreamTasks) {
      return;
    }
    endsSeen = 0;
    finish();
    Pass.current().sinkFinished();
    reset();
    collector.emit(Chain.END, new Values());
    Chain.TASKS_FINISHED.release();
  }
}
