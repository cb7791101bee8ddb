// Copies a dispatch's immediates (push constants) into a buffer, for gpu/parameters.py.
// The dispatch is one workgroup of one thread, which copies them all.

// Named fields, since DX12 lays out an array among the immediates by rules of its own.
struct Words {
#for FIELDS
    words_$number: vec4u,
#endfor
}

var<immediate> given: Words;
@bind var<storage, read_write> destination: Words;

@compute @workgroup_size(1)
fn main() {
    destination = given;
}
