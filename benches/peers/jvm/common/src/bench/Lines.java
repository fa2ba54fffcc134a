package bench;

import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Reads one part of a UTF-8 file. Together the parts hold each line once. */
public final class Lines implements Closeable {
  private final RandomAccessFile file;
  private long unread;
  private byte[] buffer = new byte[1 << 16];
  private int start;
  private int filled;

  public Lines(String path, int part, int parts) throws IOException {
    file = new RandomAccessFile(path, "r");
    long from = nextLineStart(file.length() * part / parts);
    unread = nextLineStart(file.length() * (part + 1) / parts) - from;
    file.seek(from);
  }

  /** The next line without its line feed, or null at the end of the part. */
  public String next() throws IOException {
    do {
      for (int end = start; end < filled; end++) {
        if (buffer[end] == '\n') {
          return take(end);
        }
      }
    } while (refill());
    return start < filled ? take(filled) : null;
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private String take(int end) {
    var line = new String(buffer, start, end - start, StandardCharsets.UTF_8);
    start = end + 1;
    return line;
  }

  private boolean refill() throws IOException {
    if (unread == 0) {
      return false;
    }
    System.arraycopy(buffer, start, buffer, 0, filled - start);
    filled -= start;
    start = 0;
    if (filled == buffer.length) {
      buffer = Arrays.copyOf(buffer, 2 * filled);
    }
    int length = (int) Math.min(unread, buffer.length - filled);
    file.readFully(buffer, filled, length);
    filled += length;
    unread -= length;
    return true;
  }

  private long nextLineStart(long offset) throws IOException {
    if (offset == 0) {
      return 0;
    }
    file.seek(offset - 1);
    int read;
    do {
      read = file.read();
    } while (read != '\n' && read != -1);
    return file.getFilePointer();
  }
}
