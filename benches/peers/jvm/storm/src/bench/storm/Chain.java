package bench.storm;

import bench.Harness;
import java.util.concurrent.Semaphore;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.LocalCluster;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;

/** A topology in a straight line. Storm has no end of input, so a second stream carries one. */
final class Chain {
  static final String END = "end";

  /**
   * Storm flushes only as much of a batch as its queue has room for, and the rest waits for the next
   * emit. So once the input is over, empty tuples keep coming on this stream.
   */
  static final String NUDGE = "nudge";

  static final Semaphore TASKS_OPENED = new Semaphore(0);
  static final Semaphore TASKS_FINISHED = new Semaphore(0);

  private final TopologyBuilder builder = new TopologyBuilder();
  private String last = "source";
  private int boltTasks;

  Chain(Source source) {
    builder.setSpout(last, source);
  }

  Chain shuffle(Step step, int tasks) {
    String from = last;
    append(step, tasks).localOrShuffleGrouping(from);
    return this;
  }

  Chain groupBy(String field, Step step, int tasks) {
    String from = last;
    append(step, tasks).fieldsGrouping(from, new Fields(field));
    return this;
  }

  Chain global(Step step) {
    String from = last;
    append(step, 1).globalGrouping(from);
    return this;
  }

  /** Returns once every task is open. The spout then starts whenever a pass begins. */
  Harness.Job deploy(Config config) throws Exception {
    startCluster().submitTopology("bench", config, builder.createTopology());
    TASKS_OPENED.acquire(1 + boltTasks);
    return () -> TASKS_FINISHED.acquire(boltTasks);
  }

  /** One slot, and daemons that notice a new topology within a second. */
  private static LocalCluster startCluster() throws Exception {
    return new LocalCluster.Builder()
        .withSupervisors(1)
        .withPortsPerSupervisor(1)
        .withDaemonConf(DaemonConfig.NIMBUS_MONITOR_FREQ_SECS, 1)
        .withDaemonConf(DaemonConfig.SUPERVISOR_MONITOR_FREQUENCY_SECS, 1)
        .build();
  }

  private BoltDeclarer append(Step step, int tasks) {
    String name = step.getClass().getSimpleName();
    BoltDeclarer bolt =
        builder.setBolt(name, step, tasks).allGrouping(last, END).allGrouping(last, NUDGE);
    last = name;
    boltTasks += tasks;
    return bolt;
  }
}
