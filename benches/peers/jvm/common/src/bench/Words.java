package bench;

import java.util.function.Consumer;

/** Splits on Unicode white space, several times faster than a regular expression. */
public final class Words {
  private Words() {}

  public static void forEach(String line, Consumer<String> visit) {
    int start = 0;
    for (int at = 0; at <= line.length(); at++) {
      if (at == line.length() || isSpace(line.charAt(at))) {
        if (start < at) {
          visit.accept(line.substring(start, at));
        }
        start = at + 1;
      }
    }
  }

  // Character.isWhitespace leaves out the no-break spaces, which Unicode counts.
  private static boolean isSpace(char c) {
    if (c < 0x80) {
      return c == ' ' || (c >= '\t' && c <= '\r');
    }
    return c == 0x85 || Character.isSpaceChar(c);
  }
}
