package bench;

import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Instant;

/** Warms a job up, times {@code RUNS} passes of it, and prints the answer of the last. */
public final class Harness {
  /** A deployed job. */
  public interface Job {
    /** Returns once every sink has finished. */
    void runPass() throws Exception;
  }

  /** Starts an engine and deploys a job on it. */
  public interface Engine {
    Job deploy(Options options) throws Exception;
  }

  private Harness() {}

  /** Ends the process without a shutdown, which takes a local cluster longer than the job. */
  public static void runAndExit(String[] arguments, Engine engine) {
    try {
      Options options = Options.parse(arguments);
      Job job = engine.deploy(options);
      print(time(job, options.number("WARM_UP_MS"), options.number("RUNS")));
      Runtime.getRuntime().halt(0);
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static Pass time(Job job, long warmUpMillis, long runs) throws Exception {
    Instant warm = Instant.now().plusMillis(warmUpMillis);
    Pass pass;
    do {
      pass = run(job);
    } while (Instant.now().isBefore(warm));
    for (long run = 0; run < runs; run++) {
      pass = run(job);
      System.err.println(pass.sample());
    }
    return pass;
  }

  private static Pass run(Job job) throws Exception {
    Pass pass = Pass.begin();
    job.runPass();
    return pass;
  }

  private static void print(Pass pass) {
    var stdout = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out));
    try (var out = new PrintStream(stdout, false, StandardCharsets.UTF_8)) {
      pass.rows().forEach(out::println);
    }
  }
}
