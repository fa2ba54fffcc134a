package bench;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;

/** The command line, as {@code NAME=VALUE} arguments. */
public record Options(Map<String, String> values) implements Serializable {
  public static Options parse(String[] arguments) {
    var values = new HashMap<String, String>();
    for (String argument : arguments) {
      String[] pair = argument.split("=", 2);
      if (pair.length != 2) {
        throw new IllegalArgumentException("expected NAME=VALUE, found " + argument);
      }
      values.put(pair[0], pair[1]);
    }
    return new Options(values);
  }

  public String text(String name) {
    String value = values.get(name);
    if (value == null) {
      throw new IllegalArgumentException("missing " + name + "=VALUE");
    }
    return value;
  }

  public long number(String name) {
    return Long.parseLong(text(name));
  }
}
