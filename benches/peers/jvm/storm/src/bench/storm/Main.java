package bench.storm;

import bench.Campaigns;
import bench.Harness;
import bench.Options;
import java.io.IOException;
import java.util.Set;
import org.apache.storm.Config;
import org.apache.storm.utils.Utils;

/** Runs the job named by {@code JOB} on one worker of a local Storm cluster. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    Harness.runAndExit(arguments, options -> topology(options).deploy(config(options)));
  }

  private static Chain topology(Options options) throws IOException {
    return switch (options.text("JOB")) {
      case "null" -> numbers(options).shuffle(new Steps.Discard(), 1);
      case "identity" -> relay(numbers(options), new Steps.Discard());
      case "fat-tuples" -> relay(lines(options), new Steps.Discard());
      case "wordcount" ->
          lines(options).shuffle(new Steps.Split(), 2).groupBy("word", new Steps.Count(), 2);
      case "pystorm" ->
          lines(options)
              .shuffle(new Shell(options.text("PYTHON"), options.text("SCRIPT")), 1)
              .groupBy("word", new Steps.Count(), 1);
      case "running-counts" ->
          lines(options)
              .shuffle(new Steps.Split(), 2)
              .groupBy("word", new Steps.RunningCount(), 2)
              .global(new Steps.LatestCount());
      case "ad-campaigns" ->
          lines(options)
              .shuffle(new Steps.CampaignViews(Campaigns.byAd(options.text("TABLE"))), 2)
              .groupBy("campaign", new Steps.CountWindows(), 2);
      case "wide-tuples" ->
          lines(options)
              .shuffle(new Steps.ParseWideRow(), 2)
              .shuffle(new Steps.Identity(Steps.ParseWideRow.COLUMNS), 1)
              .groupBy("c0", new Steps.Count(), 2);
      case "latency" -> {
        int count = Math.toIntExact(options.number("COUNT"));
        var clock = new Sources.Clock(count, options.number("RATE"));
        yield relay(new Chain(clock), new Steps.Latency(count));
      }
      default -> throw new IllegalArgumentException("no such job: " + options.text("JOB"));
    };
  }

  private static Chain numbers(Options options) {
    return new Chain(new Sources.Sequence(options.number("COUNT")));
  }

  private static Chain lines(Options options) {
    return new Chain(new Sources.File(options.text("INPUT")));
  }

  private static Chain relay(Chain chain, Step sink) {
    return chain.shuffle(new Steps.Identity("value"), 1).shuffle(sink, 1);
  }

  private static Config config(Options options) {
    var config = new Config();
    config.setNumWorkers(1);
    config.setNumEventLoggers(0);
    config.setStatsSampleRate(0.0005);
    config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    boolean tracked = options.text("GUARANTEE").equals("at-least-once");
    config.setNumAckers(tracked ? 1 : 0);
    if (tracked) {
      config.setMaxSpoutPending(10_000);
    }
    // Batching helps throughput and hurts latency. Nothing flushes a shell bolt's own threads.
    if (!Set.of("latency", "pystorm").contains(options.text("JOB"))) {
      config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, 1000);
    }
    config.putAll(Utils.readCommandLineOpts());
    return config;
  }
}
