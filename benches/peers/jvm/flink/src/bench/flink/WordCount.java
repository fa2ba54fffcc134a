package bench.flink;

import bench.Counts;
import bench.Words;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Splits lines, sends each word to the subtask that owns it, and counts it there. */
final class WordCount {
  private WordCount() {}

  static void attach(DataStream<String> lines) {
    lines
        .flatMap(
            (String line, Collector<String> out) -> Words.forEach(line, out::collect), Types.STRING)
        .keyBy(word -> word, Types.STRING)
        .transform("count", Types.VOID, new Count());
  }

  /** Counts in a plain map, which is less work than keyed state and a running sum. */
  private static final class Count extends Sink<String> {
    private transient Counts<String> counts;

    @Override
    public void open() {
      counts = new Counts<>();
    }

    @Override
    public void processElement(StreamRecord<String> word) {
      counts.increment(word.getValue());
    }

    @Override
    void completeAnswer() {
      counts.drainToAnswer();
    }
  }
}
