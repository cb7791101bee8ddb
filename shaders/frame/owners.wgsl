// Whose splat a slot holds.

#import frame/frame

@bind_late var<storage> owners: array<vec2i>;  // for each chunk: its instance, and its first splat's row there

fn owner_of(slot: u32) -> vec2i {
    return owners[slot % frame.view_slots / CHUNK] + vec2i(0, i32(slot % CHUNK));
}
