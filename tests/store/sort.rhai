// The SDK's counting sort, against the standard library's stable sort.
let probe = simulation().add("probe");
for size in [[1, 1], [0, 5], [300, 2], [20000, 700], [1000, 70000]] {
    let items = size[0];
    let bins = size[1];
    let keys = floor(random(items) ** 2 * bins);
    let result = probe.sort(keys, bins);
    let right = table(#{ key: keys, item: arange(items) }).sorted("key").item;
    assert((result[0..items] == right).all(), `order of ${size}`);
    for bin in [0, 1, floor(bins / 2).to_int(), bins] {
        assert(result[items + bin] == (keys < bin).sum(), `start of bin ${bin} of ${size}`);
    }
}
