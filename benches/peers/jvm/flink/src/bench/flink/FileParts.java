package bench.flink;

import bench.Lines;
import bench.Pass;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** Gives each subtask a part of one file. Flink's text source would leave it all to one. */
final class FileParts {
  private FileParts() {}

  static DataStream<String> lines(StreamExecutionEnvironment flink, String path) {
    int parts = flink.getParallelism();
    return flink
        .fromSequence(0, parts - 1)
        .flatMap(
            (Long part, Collector<String> out) -> {
              Pass.current().sourceStarted();
              try (var lines = new Lines(path, part.intValue(), parts)) {
                for (String line = lines.next(); line != null; line = lines.next()) {
                  out.collect(line);
                }
              }
            },
            Types.STRING);
  }
}
