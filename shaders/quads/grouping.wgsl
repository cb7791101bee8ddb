// Each instance of the draw is a group of this many quads. Instances of four vertices would leave the GPU mostly idle.
const QUADS_PER_GROUP = 1024u;
