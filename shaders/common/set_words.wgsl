// Copy the dispatch's immediate data into a buffer.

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
