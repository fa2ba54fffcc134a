//! How long things took, in buckets that are each an eighth of a doubling wide.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const STEP_BITS: u32 = 3;
const STEPS: u64 = 1 << STEP_BITS;
/// Enough for times of more than an hour.
const BUCKETS: usize = 40 << STEP_BITS;

/// A histogram that tasks add to, once for each batch.
pub struct Histogram {
    counts: [AtomicU64; BUCKETS],
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: [const { AtomicU64::new(0) }; BUCKETS] }
    }
}

impl Histogram {
    /// Notes that each of this many tuples took this long.
    pub(super) fn record(&self, each: Duration, tuples: usize) {
        self.counts[bucket_of(each.as_nanos() as u64)].fetch_add(tuples as u64, Ordering::Relaxed);
    }

    /// All that it has been told so far.
    pub fn read(&self) -> Latencies {
        Latencies(self.counts.iter().map(|count| count.load(Ordering::Relaxed)).collect())
    }
}

fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | STEPS).ilog2() - STEP_BITS;
    ((u64::from(shift) * STEPS + (nanos >> shift)) as usize).min(BUCKETS - 1)
}

/// The time that stands for all in a bucket.
fn middle_of(bucket: usize) -> Duration {
    let shift = (bucket as u64 / STEPS).saturating_sub(1);
    Duration::from_nanos(((bucket as u64 - shift * STEPS) << shift) + (1 << shift) / 2)
}

/// A reading of a [`Histogram`].
#[derive(Clone)]
pub struct Latencies(Vec<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(vec![0; BUCKETS])
    }
}

impl Latencies {
    /// Takes in another task's.
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += other);
    }

    /// What has come since an earlier reading.
    pub fn since(&self, earlier: &Self) -> Self {
        Self(self.0.iter().zip(&earlier.0).map(|(now, then)| now.saturating_sub(*then)).collect())
    }

    /// Each time, from the shortest, with the number of tuples that took it.
    pub fn iter(&self) -> impl Iterator<Item = (Duration, u64)> {
        let buckets = self.0.iter().enumerate().filter(|(_, count)| **count > 0);
        buckets.map(|(bucket, count)| (middle_of(bucket), *count))
    }

    /// The number of tuples.
    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The time that this share of the tuples stayed within.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let (rank, mut seen) = (share * self.count() as f64, 0);
        self.iter().find_map(|(time, count)| {
            seen += count;
            (seen as f64 >= rank).then_some(time)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_comes_back_within_a_sixteenth() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let nanos = random.u64(..1 << 41) >> random.u32(..41);
            let read = middle_of(bucket_of(nanos)).as_nanos() as u64;
            assert!(read.abs_diff(nanos) * 16 <= nanos, "{nanos} came back as {read}");
        }
    }

    #[test]
    fn quantiles_weigh_each_batch_by_its_tuples() {
        let (histogram, nanos) = (Histogram::default(), Duration::from_nanos);
        assert_eq!(histogram.read().quantile(0.5), None);
        histogram.record(nanos(3), 98);
        let earlier = histogram.read();
        histogram.record(nanos(12), 2);
        let all = histogram.read();
        assert_eq!([0.5, 0.99].map(|share| all.quantile(share)), [Some(nanos(3)), Some(nanos(12))]);
        assert_eq!(all.since(&earlier).quantile(0.5), Some(nanos(12)));
    }
}
