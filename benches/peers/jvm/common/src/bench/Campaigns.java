package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import java.util.stream.Collectors;

/** The campaign job's lookup table and its windows. */
public final class Campaigns {
  public static final long WINDOW_MILLIS = 10_000;

  /** One campaign's window. It prints as the start of an answer row. */
  public record Window(String campaign, long start) {
    public static Window holding(String campaign, long time) {
      return new Window(campaign, time - time % WINDOW_MILLIS);
    }

    @Override
    public String toString() {
      return campaign + "\t" + Instant.ofEpochMilli(start);
    }
  }

  private Campaigns() {}

  /** Reads a CSV file of {@code ad_id,campaign_id} under a header. */
  public static Map<String, String> byAd(String path) throws IOException {
    return Files.readAllLines(Path.of(path)).stream()
        .skip(1)
        .map(row -> row.split(","))
        .collect(Collectors.toMap(row -> row[0], row -> row[1]));
  }
}
