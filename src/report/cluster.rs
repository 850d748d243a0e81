//! Average-linkage clustering.

use ndarray::Array2;

/// Groups items so that any two groups have a mean similarity under `least`.
///
/// Follows chains of nearest neighbours, which gives the same groups as always merging the closest
/// pair, in quadratic time. `similarity` is symmetric, and is used up as scratch space.
pub(super) fn group(mut similarity: Array2<f32>, least: f32) -> Vec<Vec<usize>> {
    let mut members: Vec<Vec<usize>> = (0..similarity.nrows()).map(|item| vec![item]).collect();
    let mut open: Vec<usize> = (0..members.len()).collect();
    let mut chain: Vec<usize> = Vec::new();
    while let Some(&start) = open.first() {
        let tip = chain.pop().unwrap_or(start);
        let previous = chain.last().copied();
        // A tie goes to the previous link, so that a chain cannot run in a circle.
        let mut nearest = previous.map(|previous| (previous, similarity[[tip, previous]]));
        for &other in open.iter().filter(|&&other| other != tip) {
            let score = similarity[[tip, other]];
            if score > nearest.map_or(least, |(_, best)| best) {
                nearest = Some((other, score));
            }
        }
        match nearest {
            // Merging others only averages their similarities, so this group is final.
            None => open.retain(|&item| item != tip),
            Some((other, _)) if Some(other) == previous => {
                chain.pop();
                open.retain(|&item| item != tip);
                let weight =
                    members[tip].len() as f32 / (members[tip].len() + members[other].len()) as f32;
                for &third in &open {
                    let (a, b) = (similarity[[tip, third]], similarity[[other, third]]);
                    // Rounding must not lift a mean above both of its parts.
                    let mean = (weight * a + (1.0 - weight) * b).min(a.max(b));
                    similarity[[other, third]] = mean;
                    similarity[[third, other]] = mean;
                }
                let moved = std::mem::take(&mut members[tip]);
                members[other].extend(moved);
            }
            Some((other, _)) => chain.extend([tip, other]),
        }
    }
    members.retain(|group| !group.is_empty());
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_closest_pair(similarity: &Array2<f32>, least: f32) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = (0..similarity.nrows()).map(|item| vec![item]).collect();
        loop {
            let mean = |a: &[usize], b: &[usize]| {
                let sum: f32 =
                    a.iter().flat_map(|&i| b.iter().map(move |&j| similarity[[i, j]])).sum();
                sum / (a.len() * b.len()) as f32
            };
            let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let closest = pairs
                .map(|(a, b)| (mean(&groups[a], &groups[b]), a, b))
                .max_by(|x, y| x.0.total_cmp(&y.0));
            let Some((_, a, b)) = closest.filter(|&(mean, ..)| mean > least) else { return groups };
            let merged = groups.remove(b);
            groups[a].extend(merged);
        }
    }

    fn sorted(mut groups: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups.sort();
        groups
    }

    #[test]
    fn gives_the_groups_of_merging_the_closest_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        for items in 0..40 {
            let half = Array2::from_shape_simple_fn((items, items), || random.f32() / 2.0);
            let similarity = &half + &half.t();
            assert_eq!(
                sorted(group(similarity.clone(), 0.55)),
                sorted(by_closest_pair(&similarity, 0.55))
            );
        }
    }

    #[test]
    fn ties_end() {
        assert_eq!(
            sorted(group(Array2::from_elem((50, 50), 0.7), 0.5)),
            [(0..50).collect::<Vec<_>>()]
        );
    }
}
