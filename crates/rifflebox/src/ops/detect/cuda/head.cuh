// Reading an anchor's scores and box from a head. It is the twin of scan.rs and decode.rs on the
// CPU, which explain the keys.
#pragma once
#include "exp.cuh"
#include "geometry.cuh"
#include "trig.cuh"

#if IS_WIDE
using Real = double;
#else
using Real = float;
#endif

constexpr u32 BOX_NUMBERS = 4;

enum class Encoding : u32 { Cxcywh, Xyxy, Ltrb, Yolox };

// `Planes` in levels.rs. The rows and columns of the array are those of the cells.
struct Planes {
    Array array;
    i64 image_step, channel_stride;
    double scale, zero_point;
};

struct Level {
    Planes boxes, scores;
    double stride;
    u32 first_anchor, width;
};

struct Head {
    Level levels[MAX_LEVELS];
    double cell_offset, highest_key;
    double screen;           // What a key must be above to matter.
    double lowest;           // The threshold of the least demanding class.
    const double* by_class;  // Null if all have that one.
    Geometry geometry;
    Encoding encoding;
    u32 level_count, anchors, first_class, classes, bins, angle_channel;
    bool has_objectness, logits, admits_all, multi_label;

    // Classes are cut into at most 32 ranges, of 2^this each.
    DEVICE u32 range_bits() const { return max(32 - __clz(classes - 1), 5) - 5; }

    DEVICE bool is_candidate(u32 label, Real score) const {
        return score > Real(lowest) && (by_class == nullptr || score > Real(by_class[label]));
    }
};

// Those of one anchor in one array.
struct Channels {
    Array array;
    i64 first, stride;
    Real scale, zero_point;

    DEVICE Channels(const Planes& planes, u32 image, u32 x, u32 y)
        : array(planes.array),
          first(y * array.row_stride + x * array.column_stride),
          stride(planes.channel_stride),
          scale(planes.scale),
          zero_point(planes.zero_point) {
        array.data = static_cast<u8*>(array.data) + image * planes.image_step;
    }

    template <u32 N, class Channel>
    DEVICE void load(Real (&values)[N], Channel channel_of) const {
        const auto offset_of = [&](u32 i) { return first + channel_of(i) * stride; };
        if constexpr (IS_QUANTIZED) {
            array.load_integers(values, offset_of);
#pragma unroll
            for (u32 i = 0; i < N; ++i) values[i] = (values[i] - zero_point) * scale;
        } else {
            array.load_numbers(values, offset_of);
        }
    }

    DEVICE Real operator[](u32 channel) const {
        Real value[1];
        load(value, [&](u32) { return channel; });
        return value[0];
    }
};

DEVICE Real sigmoid(Real logit) {
    return 1 / (1 + shared_exp(0 - logit));
}

struct Best {
    Real value = -infinity();
    u32 label = 0;

    // As in `max`, NaN wins, and so does the lower of two equal classes.
    DEVICE void take(const Best& other) {
        const bool wins_tie = other.value == value && other.label < label;
        if (other.value > value || wins_tie || isnan(other.value)) *this = other;
    }
};

struct Box {
    Real numbers[BOX_NUMBERS + 1];
};

class Anchor {
  public:
    DEVICE Anchor(const Head& head, u32 image, u32 anchor)
        : head(head), level(level_of(head, anchor)), image(image) {
        const u32 cell = anchor - level.first_anchor;
        y = cell / level.width;
        x = cell - y * level.width;
    }

    // As a value of the head. Without one, it is that of certainty.
    DEVICE Real objectness() const {
        if (head.has_objectness) return boxes()[BOX_NUMBERS * head.bins];
        return head.logits ? infinity() : 1;
    }

    DEVICE bool may_pass(Real key) const { return key > Real(head.screen) || head.admits_all; }

    DEVICE Real score(Real key, Real objectness) const {
        if (!head.logits) return key;
        return head.has_objectness ? sigmoid(key) * sigmoid(objectness) : sigmoid(key);
    }

    // The best key of every `TEAM`th class from `member` on.
    template <u32 TEAM, u32 LOADS>
    DEVICE Best best_key(u32 member, Real objectness) const {
        Best best;
        for_each_batch<TEAM, LOADS>(member, head.classes, objectness,
                                    [&](const Real(&keys)[LOADS], u32 first) {
#pragma unroll
                                        for (u32 i = 0; i < LOADS; ++i) {
                                            if (keys[i] > best.value || isnan(keys[i]))
                                                best = {keys[i], first + i * TEAM};
                                        }
                                    });
        return best;
    }

    // Calls `visit` with the class and the score of each of those before `end` that may pass, in
    // order.
    template <u32 TEAM, u32 LOADS, class Visit>
    DEVICE void for_each_score(u32 member, u32 end, Real objectness, Visit visit) const {
        for_each_batch<TEAM, LOADS>(
            member, end, objectness, [&](const Real(&keys)[LOADS], u32 first) {
                u32 passing = 0;
#pragma unroll
                for (u32 i = 0; i < LOADS; ++i) passing |= u32(may_pass(keys[i])) << i;
                // Loading the few again keeps the keys in registers, and one copy of the sigmoid.
                for (; passing != 0; passing &= passing - 1) {
                    const u32 label = first + lowest_bit(passing) * TEAM;
                    if (label >= end) break;
                    const Real key = key_of(scores()[head.first_class + label], objectness);
                    visit(label, score(key, objectness));
                }
            });
    }

    // `Census::add` in census.rs explains it.
    DEVICE bool has_odd_box() const {
        if (head.encoding == Encoding::Yolox || head.bins > 1) return false;
        Real n[BOX_NUMBERS];
        boxes().load(n, [](u32 i) { return i; });
        if (head.encoding == Encoding::Ltrb) return n[0] + n[2] < 0 || n[1] + n[3] < 0;
        Box box = {{n[0], n[1], n[2], n[3]}};
        if (head.encoding == Encoding::Xyxy) box = centred(n, 0);
        const Real width = box.numbers[2], height = box.numbers[3];
        const bool is_at_origin = fabs(box.numbers[0]) <= 2 && fabs(box.numbers[1]) <= 2;
        return width < 0 || height < 0 ||
               (is_at_origin && (width > Real(1.5) || height > Real(1.5)));
    }

    DEVICE Box decode() const {
        const bool is_rotated = head.geometry.format == BoxFormat::Cxcywha;
        Real n[BOX_NUMBERS];
        head.bins > 1 ? mean_bins(n) : boxes().load(n, [](u32 i) { return i; });
        const Real a = n[0], b = n[1], c = n[2], d = n[3], stride = level.stride;
        const Real angle = is_rotated ? boxes()[head.angle_channel] : 0;
        const auto scaled = [&](Real a, Real b, Real c, Real d) {
            return Box{{a * stride, b * stride, c * stride, d * stride, angle}};
        };
        if (head.encoding == Encoding::Yolox) {
            return scaled(a + Real(x), b + Real(y), shared_exp(c), shared_exp(d));
        }
        if (head.encoding == Encoding::Xyxy && is_rotated) return centred(n, angle);
        if (head.encoding != Encoding::Ltrb) return {{a, b, c, d, angle}};

        const Real px = Real(x) + Real(head.cell_offset), py = Real(y) + Real(head.cell_offset);
        if (!is_rotated) return scaled(px - a, py - b, px + c, py + d);
        const Turn turn = clockwise_turn(isfinite(angle) ? angle : 0, head.geometry);
        const Real dx = (c - a) * Real(0.5), dy = (d - b) * Real(0.5), sin = turn.sin,
                   cos = turn.cos;
        return scaled(px + (dx * cos - dy * sin), py + (dx * sin + dy * cos), a + c, b + d);
    }

  private:
    DEVICE static const Level& level_of(const Head& head, u32 anchor) {
        u32 index = head.level_count - 1;
        while (anchor < head.levels[index].first_anchor) --index;
        return head.levels[index];
    }

    DEVICE static Box centred(const Real (&n)[BOX_NUMBERS], Real angle) {
        const Real half = 0.5;
        return {{(n[0] + n[2]) * half, (n[1] + n[3]) * half, n[2] - n[0], n[3] - n[1], angle}};
    }

    DEVICE Channels boxes() const { return Channels(level.boxes, image, x, y); }
    DEVICE Channels scores() const { return Channels(level.scores, image, x, y); }

    DEVICE Real key_of(Real value, Real objectness) const {
        return smaller(Real(head.highest_key), value) * (head.logits ? 1 : objectness);
    }

    // Past the last class, a batch repeats it. That keeps branches away from the loads, and
    // a repeat loses the tie.
    template <u32 TEAM, u32 LOADS, class Visit>
    DEVICE void for_each_batch(u32 member, u32 end, Real objectness, Visit visit) const {
        if (head.logits && !may_pass(objectness)) return;
        const Channels channels = scores();
        const u32 last = end - 1;
        for (u32 first = member; first <= last; first += TEAM * LOADS) {
            Real keys[LOADS];
            channels.load(keys,
                          [&](u32 i) { return head.first_class + min(first + i * TEAM, last); });
#pragma unroll
            for (Real& key : keys) key = key_of(key, objectness);
            visit(keys, first);
        }
    }

    // The second round finds the bins in the cache.
    DEVICE void mean_bins(Real (&means)[BOX_NUMBERS]) const {
        constexpr u32 BINS_AT_ONCE = 4;
        const Channels channels = boxes();
        Real highest[BOX_NUMBERS], total[BOX_NUMBERS] = {}, moment[BOX_NUMBERS] = {};
#pragma unroll
        for (Real& value : highest) value = -infinity();
#pragma unroll 1
        for (u32 round = 0; round < 2; ++round) {
            for (u32 first = 0; first < head.bins; first += BINS_AT_ONCE) {
                Real values[BINS_AT_ONCE * BOX_NUMBERS];
                channels.load(values, [&](u32 i) {
                    return i % BOX_NUMBERS * head.bins +
                           min(first + i / BOX_NUMBERS, head.bins - 1);
                });
#pragma unroll
                for (u32 i = 0; i < BINS_AT_ONCE * BOX_NUMBERS; ++i) {
                    const u32 side = i % BOX_NUMBERS, bin = first + i / BOX_NUMBERS;
                    if (round == 0) {
                        highest[side] = larger(values[i], highest[side]);
                    } else if (bin < head.bins) {
                        const Real weight = shared_exp(values[i] - highest[side]);
                        total[side] += weight;
                        moment[side] += weight * Real(bin);
                    }
                }
            }
        }
#pragma unroll
        for (u32 side = 0; side < BOX_NUMBERS; ++side) means[side] = moment[side] / total[side];
    }

    const Head& head;
    const Level& level;
    u32 image, x, y;
};
