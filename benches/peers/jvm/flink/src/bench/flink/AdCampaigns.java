package bench.flink;

import bench.AdEvent;
import bench.Campaigns;
import bench.Pass;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Counts each campaign's views in tumbling windows of event time. */
final class AdCampaigns {
  private static final Duration LAG = Duration.ofSeconds(5);

  private AdCampaigns() {}

  /** Rows are tuples of campaign, time and views, since tuples are Flink's fastest type. */
  static void attach(DataStream<String> lines, String table) throws IOException {
    Map<String, String> campaignByAd = Campaigns.byAd(table);
    lines
        .flatMap(
            (String line, Collector<Tuple3<String, Long, Long>> out) -> {
              AdEvent event = AdEvent.parse(line);
              if (event.isView()) {
                out.collect(Tuple3.of(campaignByAd.get(event.ad()), event.time(), 1L));
              }
            },
            Types.TUPLE(Types.STRING, Types.LONG, Types.LONG))
        .assignTimestampsAndWatermarks(
            WatermarkStrategy.<Tuple3<String, Long, Long>>forBoundedOutOfOrderness(LAG)
                .withTimestampAssigner((views, previous) -> views.f1))
        .keyBy(views -> views.f0, Types.STRING)
        .window(TumblingEventTimeWindows.of(Duration.ofMillis(Campaigns.WINDOW_MILLIS)))
        .reduce((sum, views) -> Tuple3.of(sum.f0, sum.f1, sum.f2 + views.f2))
        .transform("answer", Types.VOID, new Answer());
  }

  private static final class Answer extends Sink<Tuple3<String, Long, Long>> {
    @Override
    public void processElement(StreamRecord<Tuple3<String, Long, Long>> record) {
      var views = record.getValue();
      Pass.current().answer(Campaigns.Window.holding(views.f0, views.f1) + "\t" + views.f2);
    }
  }
}
