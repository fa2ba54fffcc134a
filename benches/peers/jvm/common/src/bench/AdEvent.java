package bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;

/** The fields of an ad event that the campaign job needs. */
public record AdEvent(String ad, String type, long time) {
  private static final JsonFactory JSON = new JsonFactory();

  /** Streams through the text, so that no tree is built and no unwanted value is decoded. */
  public static AdEvent parse(String line) throws IOException {
    String ad = null;
    String type = null;
    long time = 0;
    try (JsonParser json = JSON.createParser(line)) {
      json.nextToken();
      for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
        json.nextToken();
        switch (name) {
          case "ad_id" -> ad = json.getText();
          case "event_type" -> type = json.getText();
          case "event_time" -> time = json.getLongValue();
          default -> json.skipChildren();
        }
      }
    }
    return new AdEvent(ad, type, time);
  }

  public boolean isView() {
    return "view".equals(type);
  }
}
