package bench.storm;

import bench.Lines;
import java.io.IOException;

/** The jobs' spouts. */
final class Sources {
  private Sources() {}

  static final class Sequence extends Source {
    private final long count;
    private long next;

    Sequence(long count) {
      this.count = count;
    }

    @Override
    void rewind() {
      next = 0;
    }

    @Override
    boolean exhausted() {
      return next == count;
    }

    @Override
    Object next() {
      return next++;
    }
  }

  static final class File extends Source {
    private final String path;
    private transient Lines lines;
    private transient boolean exhausted;

    File(String path) {
      this.path = path;
    }

    @Override
    void rewind() throws IOException {
      lines = new Lines(path, 0, 1);
      exhausted = false;
    }

    @Override
    boolean exhausted() {
      return exhausted;
    }

    @Override
    Object next() throws IOException {
      String line = lines.next();
      if (line == null) {
        exhausted = true;
        lines.close();
      }
      return line;
    }
  }

  /** Emits the time of emitting, at a steady rate. */
  static final class Clock extends Source {
    private final long count;
    private final long rate;
    private long start;
    private long sent;

    Clock(long count, long rate) {
      this.count = count;
      this.rate = rate;
    }

    @Override
    void rewind() {
      start = System.nanoTime();
      sent = 0;
    }

    @Override
    boolean exhausted() {
      return sent == count;
    }

    @Override
    Object next() {
      long now = System.nanoTime();
      if (now - start < (sent + 1) * 1_000_000_000 / rate) {
        return null;
      }
      sent++;
      return now;
    }
  }
}
