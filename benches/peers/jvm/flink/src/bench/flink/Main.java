package bench.flink;

import bench.Harness;
import bench.Options;
import java.io.IOException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs the job named by {@code JOB} on a local Flink cluster, with checkpoints off. */
public final class Main {
  private static final int PARALLELISM = 2;

  private Main() {}

  public static void main(String[] arguments) {
    Harness.runAndExit(arguments, options -> () -> plan(options).execute());
  }

  private static StreamExecutionEnvironment plan(Options options) throws IOException {
    var config = new Configuration();
    config.set(PipelineOptions.OBJECT_REUSE, true);
    // Fail rather than fall back to Kryo, which would slow Flink unnoticed.
    config.set(PipelineOptions.GENERIC_TYPES, false);
    var flink = StreamExecutionEnvironment.createLocalEnvironment(PARALLELISM, config);
    var lines = FileParts.lines(flink, options.text("INPUT"));
    switch (options.text("JOB")) {
      case "wordcount" -> WordCount.attach(lines);
      case "ad-campaigns" -> AdCampaigns.attach(lines, options.text("TABLE"));
      default -> throw new IllegalArgumentException("no such job: " + options.text("JOB"));
    }
    return flink;
  }
}
