// All that the published engine gets from Hajer in tests and benchmarks: it cannot call its vendor.
import { silenceVendor } from "../../js/host/environment.mjs";

silenceVendor();
