// Copy the dispatch's immediate data into a buffer.

struct Words {
    fours: array<vec4u, FOURS>,
}

var<immediate> given: Words;
@group(0) @binding(0) var<storage, read_write> destination: Words;

@compute @workgroup_size(1)
fn main() {
    destination = given;
}
