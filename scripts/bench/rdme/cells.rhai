// B5: the Min system. B6: a ball with 4,000 species and as many reactions.
import "shared/timing" as timing;
import "../../rdme/shared/min" as min;
let quick = param("quick", false, "Take few steps and species");
let is_timed = device() == "cuda" && !quick;

timing::steps("B5", min::model(16.nm), if is_timed { 96000 } else if quick { 20 } else { 4000 }, if is_timed { 4 }, |cell| cell.census().outside.sum() == 0);

let species = #{};
let reactions = [];
for n in 0..if quick { 20 } else { 1000 } {
    for name in ["a", "b", "c", "d"] { species[`${name}${n}`] = 20; }
    for own in [[`a${n} + b${n} -> c${n}`, 3000], [`c${n} -> a${n} + b${n}`, 1], [`c${n} -> d${n}`, 1], [`d${n} -> a${n} + b${n}`, 1]] {
        reactions.push(#{ equation: own[0], c: own[1] / 1.s });
    }
}
let parameters = #{
    counts: [64, 64, 128], diffusion: 1.28.with_unit("um^2/s"), species: species, reactions: reactions,
    types: [#{ name: "outside", kind: "wall" }, #{ name: "cell", within: ball([32, 32, 64] * 16.nm, 20 * 16.nm) }],
};
timing::steps("B6", parameters, if is_timed { 19200 } else if quick { 20 } else { 400 }, if is_timed { 15 }, |cell| cell.census().outside.sum() == 0);
