// Accuracy and log loss along a stream: by the clock, or by events where the clock cannot tell them apart.
"use strict";

const [TIME_SLOTS, CROWDED_SHARE, SHORTEST_SPAN_MS] = [40, 0.2, 10_000];

const eventsIn = (windows) => windows.reduce((sum, { events }) => sum + events, 0);

/**
 * Windows of a few events would draw only noise, so neighbours are joined until they hold a fortieth of all, or 100.
 * `apart` may forbid a cut between two windows. Each point's `end` counts the events up to it.
 */
function pooled(windows, apart = () => true) {
  const total = eventsIn(windows);
  const least = Math.min(total / 40, 100);
  const points = [];
  let [start, end, right, loss] = [0, 0, 0, 0];
  for (const [i, each] of windows.entries()) {
    [end, right, loss] = [end + each.events, right + each.events * each.accuracy, loss + each.events * each.log_loss];
    if (end < total && (end - start < least || total - end < least || !apart(each, windows[i + 1]))) continue;
    points.push({ end, time_ms: each.time_ms, accuracy: right / (end - start), log_loss: loss / (end - start) });
    [start, right, loss] = [end, 0, 0];
  }
  return points;
}

/** `marks` are counts of events. */
function seriesByEvents(windows, title, marks = []) {
  const points = pooled(windows);
  return { points, x: points.map(({ end }) => end), xaxis: { title, type: "linear", rangemode: "tozero" }, marks };
}

/** By events if a fifth of them came within a fortieth of the time, as after a bulk `feed`. */
function liveSeries(timeline, alarms) {
  const [first, last] = [timeline[0]?.time_ms ?? 0, timeline.at(-1)?.time_ms ?? 0];
  const slotMs = (last - first) / TIME_SLOTS;
  const near = ({ time_ms }) => timeline.filter((each) => each.time_ms >= time_ms && each.time_ms <= time_ms + slotMs);
  const crowd = Math.max(...timeline.map((each) => eventsIn(near(each))));
  if (last - first < SHORTEST_SPAN_MS || crowd > CROWDED_SHARE * eventsIn(timeline)) {
    const before = ({ steady_until }) => eventsIn(timeline.filter(({ time_ms }) => time_ms <= Date.parse(steady_until)));
    return seriesByEvents(timeline, "events graded", alarms.map(before));
  }
  // Partitions report at nearly the same times, which would draw a zigzag.
  const slot = ({ time_ms }) => Math.floor((3 * (time_ms - first)) / slotMs);
  const points = pooled(timeline, (one, next) => slot(one) !== slot(next));
  const marks = alarms.map(({ time }) => localTime(Date.parse(time)));
  return { points, x: points.map(({ time_ms }) => localTime(time_ms)), xaxis: timeAxis(first, last), marks };
}
