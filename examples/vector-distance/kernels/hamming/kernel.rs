/// The number of bits in which two codes of one length differ.
pub fn distance(a: &[u8], b: &[u8]) -> u32 {
    let mut bits = 0;
    for (x, y) in a.iter().zip(b) {
        let mut differing = x ^ y;
        while differing != 0 {
            bits += u32::from(differing & 1);
            differing >>= 1;
        }
    }
    bits
}
