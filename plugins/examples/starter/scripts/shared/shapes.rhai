// A bell curve: 1 at its centre, and 1/e at `width` from there.
fn bell(distance, width) {
    exp(-((distance / width) ** 2))
}
