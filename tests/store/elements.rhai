// Reading and writing a field's elements. One row is read alone.
let plate = simulation().add("heat", #{ counts: [20000, 2, 1], spacing: 1.m, diffusivity: 1.with_unit("m^2/s") });
plate.temperature = |node| 1.K + 1.K * (floor(node.x / 1.m) + floor(node.y / 1.m) / 2);
let before = memory_use().downloaded;
let rows = [plate.temperature[7], plate.temperature[-1]];
assert(memory_use().downloaded - before == if device() == "cuda" { 32 } else { 0 });
assert(rows[0].shape == [2, 1] && (rows[0] == [[8], [8.5]].K).all() && (rows[1] == [[20000], [20000.5]].K).all());
for index in [20000, -20001] {
    let refusal = "";
    try { plate.temperature[index]; } catch (error) { refusal = `${error}`; }
    assert(`no index ${index} among 20000` in refusal, refusal);
}

// Ids that are counted out, have gaps, or lie far apart. Each cell is 20 µm along for each that has a lower id.
let ranks = array([3, 0, 4, 1, 2]);
for ids in [[0, 1, 2, 3, 4], [7, 8, 10, 13, 14], [0, 5, 90, 1000, 1000000]] {
    let cells = table(#{ id: array(ids)[ranks], x: ranks * 20.um, y: zeros(5).um, z: zeros(5).um, diameter: (5 + ranks).um });
    let tissue = simulation().add("cells", #{ cells: cells });
    assert((tissue.table().id == ids).all() && (tissue.diameter.array() == [5, 6, 7, 8, 9].um).all());
    assert(tissue.diameter[1] == 6.um && (tissue.position[-1] == [80, 0, 0].um).all());
    assert((tissue.filter(|cell| cell.x > 30.um).table().id == ids.extract(2)).all());
}

// A refusal says where, though threads share the work, and changes nothing.
let block = simulation().add("heat", #{ counts: [70, 60, 50], spacing: 1.m, diffusivity: 1.with_unit("m^2/s"), initial: 5.K });
let flawed = (arange(210000) - 209101).reshape([70, 60, 50]);
let refusal = "";
try { block.temperature = 1.K * flawed / flawed; } catch (error) { refusal = `${error}`; }
assert("NaN, at [69][42][1]," in refusal && block.temperature.min() == 5.K, refusal);

// `tag` is a name like any other, though Rhai has such a property.
let tagged = table(#{ x: [0, 20].um, y: [0, 0].um, tag: [7, 9] });
let tissue = simulation().add("cells", #{ cells: tagged });
assert(tagged.tag[1] == 9 && tissue.tag.sum() == 16);
tagged.tag = [1, 2];
tissue.tag = 5;
tissue.tag[0] += 1;
assert(tagged["tag"][1] == 2 && tissue["tag"].sum() == 11 && tissue.sum(|cell| cell.tag * tagged.tag[1]) == 22);
