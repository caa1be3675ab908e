// `order` is sorted by the `high` words of its keys. This moves one index to its place by the whole keys.
ga_long first = i, end = i + 1;
while (first > 0 && high[first - 1] == high[i]) first--;
while (end < n && high[end] == high[i]) end++;
ga_long place = first;
for (ga_long other = first; other < end; other++) {
    if (other == i) continue;
    const ga_ulong own = cluda_random_ulong(seed, stream, block[i], order[i]);
    const ga_ulong theirs = cluda_random_ulong(seed, stream, block[i], order[other]);
    place += theirs < own || (theirs == own && other < i);
}
out[place] = order[i];
