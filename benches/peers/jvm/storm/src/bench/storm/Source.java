package bench.storm;

import bench.Pass;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** A spout that emits its input once in each pass, waits for its acks, and marks the end. */
abstract class Source extends BaseRichSpout {
  private static final long NUDGE_NANOS = 10_000_000;

  private transient SpoutOutputCollector collector;
  private transient boolean tracked;
  private transient Pass pass;
  private transient boolean running;
  private transient long emitted;
  private transient long acked;
  private transient long lastNudge;

  abstract void rewind() throws IOException;

  abstract boolean exhausted();

  /** The next value, or null if none is due yet. */
  abstract Object next() throws IOException;

  @Override
  public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector out) {
    collector = out;
    tracked = ((Number) config.get(Config.TOPOLOGY_ACKER_EXECUTORS)).intValue() > 0;
    Chain.TASKS_OPENED.release();
  }

  @Override
  public void nextTuple() {
    try {
      if (pass != Pass.current()) {
        startPass();
      } else if (running) {
        advance();
      }
      if (pass != null && exhausted() && System.nanoTime() - lastNudge > NUDGE_NANOS) {
        collector.emit(Chain.NUDGE, new Values(), tracked ? Chain.NUDGE : null);
        lastNudge = System.nanoTime();
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  @Override
  public void ack(Object id) {
    if (id instanceof Long) {
      acked++;
    }
  }

  @Override
  public void fail(Object id) {
    throw new IllegalStateException("tuple " + id + " failed, so the timing is void");
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(new Fields("value"));
    declarer.declareStream(Chain.END, new Fields());
    declarer.declareStream(Chain.NUDGE, new Fields());
  }

  private void startPass() throws IOException {
    pass = Pass.current();
    pass.sourceStarted();
    rewind();
    running = true;
  }

  private void advance() throws IOException {
    if (!exhausted()) {
      Object value = next();
      if (value != null) {
        collector.emit(new Values(value), tracked ? Long.valueOf(++emitted) : null);
      }
    } else if (acked == emitted) {
      collector.emit(Chain.END, new Values());
      running = false;
    }
  }
}
