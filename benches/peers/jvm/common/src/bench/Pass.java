package bench;

import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAccumulator;

/**
 * One trip through the input: its clock and its answer.
 *
 * <p>The clock runs from the first source's start to the last sink's end, which leaves out
 * scheduling and deployment. Tasks reach the pass through a static, as they share one JVM.
 */
public final class Pass {
  private static volatile Pass current;

  private final LongAccumulator started = new LongAccumulator(Math::min, Long.MAX_VALUE);
  private final LongAccumulator finished = new LongAccumulator(Math::max, Long.MIN_VALUE);
  private final Queue<String> rows = new ConcurrentLinkedQueue<>();
  private final Map<String, Double> metrics = new ConcurrentHashMap<>();
  private volatile boolean stopped;

  static Pass begin() {
    current = new Pass();
    return current;
  }

  public static Pass current() {
    return current;
  }

  public void sourceStarted() {
    started.accumulate(System.nanoTime());
  }

  public void sinkFinished() {
    if (!stopped) {
      finished.accumulate(System.nanoTime());
    }
  }

  /** Ends the timing now, whatever finishes later. */
  public void stopClock() {
    sinkFinished();
    stopped = true;
  }

  public void answer(String row) {
    rows.add(row);
  }

  public void measure(String metric, double value) {
    metrics.put(metric, value);
  }

  Iterable<String> rows() {
    return rows;
  }

  /** The line that the benchmark runner reads from standard error. */
  String sample() {
    var line = new StringBuilder("sample seconds=" + (finished.get() - started.get()) / 1e9);
    metrics.forEach((metric, value) -> line.append(" " + metric + "=" + value));
    return line.toString();
  }
}
