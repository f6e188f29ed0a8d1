// B5: the Min system. B6: a ball with 4,000 species and as many reactions.
import "shared/models" as models;
import "shared/timing" as timing;
let quick = param("quick", false, "Take few steps and species");
let layout = #{ layout: param("layout", "auto", "How the molecules are held") };
let is_timed = device() == "cuda" && !quick;
let is_closed = |cell| cell.census().outside.sum() == 0;

timing::steps("B5", models::min_system() + layout, if is_timed { 96000 } else if quick { 20 } else { 4000 }, if is_timed { 4 }, is_closed);
let ball = models::crowded_ball(if quick { 20 } else { 1000 }) + layout;
timing::steps("B6", ball, if is_timed { 19200 } else if quick { 20 } else { 400 }, if is_timed { 15 }, is_closed);
