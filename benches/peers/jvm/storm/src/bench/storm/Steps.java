package bench.storm;

import bench.AdEvent;
import bench.Campaigns;
import bench.Counts;
import bench.Pass;
import bench.Words;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** The jobs' bolts. */
final class Steps {
  private Steps() {}

  static final class Identity extends Step {
    Identity(String... fields) {
      super(fields);
    }

    @Override
    void process(Tuple input) {
      emit(input, input.getValues());
    }
  }

  /** Storm's null bolt, which also answers how many tuples it got. */
  static final class Discard extends Step {
    private long seen;

    @Override
    void reset() {
      seen = 0;
    }

    @Override
    void process(Tuple input) {
      seen++;
    }

    @Override
    void finish() {
      Pass.current().answer(Long.toString(seen));
    }
  }

  static final class Split extends Step {
    Split() {
      super("word");
    }

    @Override
    void process(Tuple input) {
      Words.forEach(input.getString(0), word -> emit(input, new Values(word)));
    }
  }

  /** A step whose answer is a table of counts. */
  abstract static class Counting<K> extends Step {
    transient Counts<K> counts;

    Counting(String... outputs) {
      super(outputs);
    }

    @Override
    void reset() {
      counts = new Counts<>();
    }

    @Override
    void finish() {
      counts.drainToAnswer();
    }
  }

  static final class Count extends Counting<String> {
    @Override
    void process(Tuple input) {
      counts.increment(input.getString(0));
    }
  }

  static final class RunningCount extends Counting<String> {
    RunningCount() {
      super("word", "count");
    }

    @Override
    void process(Tuple input) {
      String word = input.getString(0);
      emit(input, new Values(word, counts.increment(word)));
    }

    /** The answer comes from the step downstream. */
    @Override
    void finish() {}
  }

  static final class LatestCount extends Counting<String> {
    @Override
    void process(Tuple input) {
      counts.set(input.getString(0), input.getLong(1));
    }
  }

  /** Parses, filters and looks up in one bolt, which spares Storm two hops. */
  static final class CampaignViews extends Step {
    private final Map<String, String> campaignByAd;

    CampaignViews(Map<String, String> campaignByAd) {
      super("campaign", "time");
      this.campaignByAd = campaignByAd;
    }

    @Override
    void process(Tuple input) throws IOException {
      AdEvent event = AdEvent.parse(input.getString(0));
      if (event.isView()) {
        emit(input, new Values(campaignByAd.get(event.ad()), event.time()));
      }
    }
  }

  /** Counts in place, as the Yahoo benchmark does: Storm's windowed bolt would keep every tuple. */
  static final class CountWindows extends Counting<Campaigns.Window> {
    @Override
    void process(Tuple input) {
      counts.increment(Campaigns.Window.holding(input.getString(0), input.getLong(1)));
    }
  }

  /** Parses a CSV row whose columns are text and integers by turns. */
  static final class ParseWideRow extends Step {
    static final String[] COLUMNS =
        IntStream.range(0, 32).mapToObj(column -> "c" + column).toArray(String[]::new);

    ParseWideRow() {
      super(COLUMNS);
    }

    @Override
    void process(Tuple input) {
      String[] cells = input.getString(0).split(",");
      var values = new Values();
      values.ensureCapacity(cells.length);
      for (int column = 0; column < cells.length; column += 2) {
        values.add(cells[column]);
        values.add(Long.valueOf(cells[column + 1]));
      }
      emit(input, values);
    }
  }

  /** Measures the age of the timestamps that reach it. */
  static final class Latency extends Step {
    private final int count;
    private transient long[] nanos;
    private transient int seen;

    Latency(int count) {
      this.count = count;
    }

    @Override
    void reset() {
      nanos = new long[count];
      seen = 0;
    }

    @Override
    void process(Tuple input) {
      nanos[seen++] = System.nanoTime() - input.getLong(0);
    }

    @Override
    void finish() {
      Pass pass = Pass.current();
      // Sorting is no part of the job, so the clock stops first.
      pass.stopClock();
      Arrays.sort(nanos, 0, seen);
      pass.measure("p50_us", nanos[seen / 2] / 1e3);
      pass.measure("p99_us", nanos[(int) (seen * 99L / 100)] / 1e3);
      pass.answer(Integer.toString(seen));
    }
  }
}
