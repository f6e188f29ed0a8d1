// 1,536,000 atoms on a map of 500³ nodes.
import "shared/map" as map;

if !param("quick", false, "Leave this case out") {
    map::run(80, 7, #{
        far_samples: 2801, at_origin: -0.0484680,
        on_device: 8e-3, on_host: 16e-3, on_cpu: 0.6, dx_text: 1.5,
    });
}
