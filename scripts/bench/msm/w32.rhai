// 98,304 atoms on a map of 200³ nodes.
import "shared/map" as map;

let quick = param("quick", false, "Repeat only a few times");
map::run(32, if quick { 3 } else { 21 }, #{
    far_samples: 2788, at_origin: -0.0157859,
    on_device: 1e-3, on_host: 2e-3, on_cpu: 45e-3, dx_text: 0.1,
});
