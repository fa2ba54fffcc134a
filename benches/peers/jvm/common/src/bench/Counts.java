package bench;

import java.util.HashMap;
import java.util.Map;

/** Counts by key, without boxing. */
public final class Counts<K> {
  private final Map<K, long[]> counts = new HashMap<>();

  /** Counts one more of {@code key}, and returns its total so far. */
  public long increment(K key) {
    return ++cell(key)[0];
  }

  public void set(K key, long count) {
    cell(key)[0] = count;
  }

  /** Moves the totals into the answer of the current pass, as {@code key<TAB>count}. */
  public void drainToAnswer() {
    Pass pass = Pass.current();
    counts.forEach((key, count) -> pass.answer(key + "\t" + count[0]));
    counts.clear();
  }

  private long[] cell(K key) {
    return counts.computeIfAbsent(key, absent -> new long[1]);
  }
}
