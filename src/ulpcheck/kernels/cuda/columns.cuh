// The operations on columns. Each kernel's block works on one piece of a column, with any number of threads.
#ifndef THREADS
#define THREADS 256
#endif
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define BETWEEN(at, start, stop) for (unsigned at = (start) + threadIdx.x; at < (stop); at += THREADS)
#define EACH(at, count) BETWEEN(at, blockIdx.x * PIECE, min((blockIdx.x + 1) * PIECE, count))
typedef unsigned long long Word;

// The first position from `low` to `high` at which `holds` no longer does.
template <class Test> static __device__ __forceinline__ unsigned bisect(unsigned low, unsigned high, Test holds) {
  while (low < high) {
    const unsigned middle = (low + high) / 2;
    if (holds(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

struct Segment {
  unsigned first_block, start, stop, run_length;
};

static __device__ __forceinline__ unsigned own_segment(const Segment *segments, unsigned count) {
  return bisect(0, count, [=](unsigned at) { return segments[at].first_block <= blockIdx.x; }) - 1;
}

#ifdef WORDS
// A merge sort. Each element finds its own place: its position in its list, plus how many of the other list precede it.
struct Key {
  Word words[WORDS];
};

struct Keys {
  Word *words[WORDS];
  __device__ Key operator[](unsigned at) const {
    Key key;
    for (int word = 0; word < WORDS; ++word) key.words[word] = words[word][at];
    return key;
  }
  __device__ void put(unsigned at, const Key &key) const {
    for (int word = 0; word < WORDS; ++word) words[word][at] = key.words[word];
  }
  __device__ bool precedes(unsigned at, const Key &key, bool if_equal) const {
    for (int word = 0; word < WORDS; ++word)
      if (words[word][at] != key.words[word]) return words[word][at] < key.words[word];
    return if_equal;
  }
};

static __device__ __forceinline__ Keys keys_at(Word *const *addresses) {
  Keys keys;
  for (int word = 0; word < WORDS; ++word) keys.words[word] = addresses[word];
  return keys;
}

// A block's piece is as many whole runs as fit, or a part of one longer run.
struct Piece {
  unsigned start, stop, run, length;
  __device__ Piece(const Segment *segments, unsigned count) {
    const Segment segment = segments[own_segment(segments, count)];
    const unsigned number = blockIdx.x - segment.first_block;
    length = segment.run_length;
    if (length <= PIECE) {
      const unsigned span = PIECE / length * length;
      run = start = segment.start + number * span, stop = min(start + span, segment.stop);
    } else {
      const unsigned parts = (length + PIECE - 1) / PIECE;
      run = segment.start + number / parts * length;
      start = run + number % parts * PIECE, stop = min(start + PIECE, run + length);
    }
  }
};

// The run that begins at `run` consists of sorted lists of `width`, a power of two, which are merged in pairs.
struct Merge {
  unsigned other, end, shift;  // The other list of an element's pair, and what takes positions in both to the new one.
  bool is_later;
  __device__ Merge(unsigned at, unsigned run, unsigned length, unsigned width) {
    const unsigned own = at - run & -width;
    is_later = own & width;
    other = run + min(own ^ width, length), end = run + min((own ^ width) + width, length);
    shift = other + (own & width);
  }
  __device__ unsigned rank(const Keys &keys, const Key &key, unsigned low, unsigned high) const {
    return bisect(low, high, [&](unsigned at) { return keys.precedes(at, key, is_later); });
  }
};

KERNEL block_sort(const Segment *segments, unsigned count, Word *const *addresses) {
  __shared__ Word memory[2][WORDS][PIECE];
  const Piece piece(segments, count);
  const Keys keys = keys_at(addresses);
  const unsigned size = piece.stop - piece.start, length = min(piece.length, size);
  Keys from, to;
  for (int word = 0; word < WORDS; ++word) from.words[word] = memory[0][word], to.words[word] = memory[1][word];
  BETWEEN(at, 0, size) from.put(at, keys[piece.start + at]);
  for (unsigned width = 1; width < length; width *= 2) {
    __syncthreads();
    BETWEEN(at, 0, size) {
      const Merge merge(at, length & length - 1 ? at - at % length : at & -length, length, width);
      const Key key = from[at];
      to.put(at + merge.rank(from, key, merge.other, merge.end) - merge.shift, key);
    }
    const Keys spare = from;
    from = to, to = spare;
  }
  __syncthreads();
  BETWEEN(at, 0, size) keys.put(piece.start + at, from[at]);
}

// A piece lies within one list. The ranks of every STRIDE-th element bound those between, whose searches are then short.
#define STRIDE 32u
KERNEL block_merge(const Segment *segments, unsigned count, Word *const *sources, Word *const *goals, unsigned width) {
  __shared__ unsigned bounds[PIECE / STRIDE + 1];
  const Piece piece(segments, count);
  const Keys from = keys_at(sources), to = keys_at(goals);
  const Merge merge(piece.start, piece.run, piece.length, width);
  BETWEEN(step, 0, PIECE / STRIDE + 1)
    bounds[step] = merge.rank(from, from[min(piece.start + step * STRIDE, piece.stop - 1)], merge.other, merge.end);
  __syncthreads();
  BETWEEN(at, piece.start, piece.stop) {
    const unsigned step = (at - piece.start) / STRIDE;
    const Key key = from[at];
    to.put(at + merge.rank(from, key, bounds[step], bounds[step + 1]) - merge.shift, key);
  }
}

#elif !defined(MAPPING)
static __device__ __forceinline__ Word element(const void *column, unsigned size, unsigned at) {
  if (size == 8) return ((const Word *)column)[at];
  if (size == 4) return ((const unsigned *)column)[at];
  return size == 2 ? ((const unsigned short *)column)[at] : ((const unsigned char *)column)[at];
}

static __device__ __forceinline__ void put(void *column, unsigned size, unsigned at, Word value) {
  if (size == 8) ((Word *)column)[at] = value;
  else if (size == 4) ((unsigned *)column)[at] = value;
  else if (size == 2) ((unsigned short *)column)[at] = value;
  else ((unsigned char *)column)[at] = value;
}

KERNEL block_put(unsigned count, void *column, unsigned size, const unsigned *indices, const void *values) {
  EACH(at, count) put(column, size, indices[at], element(values, size, at));
}

// A query is a value, and the start and stop of its segment. The answer replaces the value.
KERNEL block_search(unsigned count, const void *column, unsigned size, Word *values, const unsigned *spans) {
  EACH(at, count) {
    const Word value = values[at];
    values[at] = bisect(spans[at], spans[count + at], [=](unsigned own) { return element(column, size, own) < value; });
  }
}

// Each element comes from `step` further on, for each of the `breaks` that is at or before it.
KERNEL block_splice(unsigned count, void *to, const void *from, unsigned size, const unsigned *breaks, unsigned many,
                    int step) {
  const unsigned low = bisect(0, many, [=](unsigned own) { return breaks[own] <= blockIdx.x * PIECE; });
  const unsigned high = bisect(low, many, [=](unsigned own) { return breaks[own] < (blockIdx.x + 1) * PIECE; });
  EACH(at, count) {
    const int passed = bisect(low, high, [=](unsigned own) { return breaks[own] <= at; });
    put(to, size, at, element(from, size, max((int)at + step * passed, 0)));
  }
}

// The first of `found` counts them. They come in any order.
KERNEL block_changes(unsigned count, const void *first, unsigned first_size, unsigned first_shift, const void *second,
                     unsigned second_size, unsigned second_shift, unsigned *found) {
  EACH(at, count)
    if (at && (element(first, first_size, at) ^ element(first, first_size, at - 1)) >> first_shift |
              (element(second, second_size, at) ^ element(second, second_size, at - 1)) >> second_shift)
      found[1 + atomicAdd(found, 1u)] = at;
}

// A thread takes a whole run.
KERNEL block_move_apart(unsigned runs, Word *words, unsigned length, Word highest_floor) {
  BETWEEN(run, blockIdx.x * RUNS, min((blockIdx.x + 1) * RUNS, runs)) {
    Word floor = 0, *own = words + run * length;
    for (Word step = 0; step < length; ++step) {
      floor = max(floor, max(own[step], step) - step);
      own[step] = min(floor, highest_floor) + step;
    }
  }
}

KERNEL block_clear(unsigned count, unsigned *marks) { EACH(at, count) marks[at] = 0; }

// Of equal slots any one wins, which is all the same once they are sorted.
KERNEL block_claim(unsigned count, unsigned *marks, Word *slots) {
  EACH(at, count) {
    const Word slot = slots[at];
    if (~slot && atomicOr(marks + slot / 32, 1u << slot % 32) >> slot % 32 & 1) slots[at] = ~0ull;
  }
}
#endif
