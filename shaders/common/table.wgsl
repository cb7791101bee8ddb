// Reads a list of integers that lies in a texture, row by row.
// Such a list is a texture because a device may allow a shader only eight storage buffers.

fn table_entry(table: texture_2d<i32>, index: u32) -> i32 {
    let width = textureDimensions(table).x;
    return textureLoad(table, vec2u(index % width, index / width), 0).x;
}
