package bench.flink;

import bench.Pass;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;

/** The last operator of a job, which stops the clock when its input ends. */
abstract class Sink<T> extends AbstractStreamOperator<Void>
    implements OneInputStreamOperator<T, Void>, BoundedOneInput {

  void completeAnswer() {}

  @Override
  public final void endInput() {
    completeAnswer();
    Pass.current().sinkFinished();
  }
}
