//! Nearest neighbours by brute force. Nearly all the time goes into the two kernels.

#[path = "../kernels/hamming/kernel.rs"]
pub mod hamming;
#[path = "../kernels/l2/kernel.rs"]
pub mod l2;

/// The index of the embedding that is nearest to the query.
pub fn nearest(embeddings: &[Vec<f32>], query: &[f32]) -> Option<usize> {
    let distances = embeddings.iter().map(|one| l2::distance(one, query));
    let best = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
    best.map(|(index, _)| index)
}

/// The index of the binary code that differs from the query in the fewest bits.
pub fn nearest_code(codes: &[Vec<u8>], query: &[u8]) -> Option<usize> {
    (0..codes.len()).min_by_key(|&index| hamming::distance(&codes[index], query))
}
