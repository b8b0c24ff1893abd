//! Orders of elimination that keep a factor sparse. An order lists the old index that each new place takes.

use faer::dyn_stack::MemStack;
use faer::sparse::linalg::{amd, colamd};

use crate::{Result, Sparse, workspace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    Natural,
    /// Reverse Cuthill-McKee, which narrows the band.
    Banded,
    MinimumDegree,
}

impl Sparse {
    /// For the rows and the columns alike, from the pattern of the matrix plus its transpose.
    pub fn symmetric_order(&self, ordering: Ordering) -> Result<Vec<usize>> {
        let mut order: Vec<usize> = (0..self.columns).collect();
        match ordering {
            Ordering::Natural => {}
            Ordering::Banded => order = self.reverse_cuthill_mckee(),
            Ordering::MinimumDegree => {
                let (matrix, mut inverse) = (self.compressed::<f64>()?, order.clone());
                let mut memory = workspace(&[amd::order_scratch::<usize>(self.columns, matrix.compute_nnz())])?;
                amd::order(
                    &mut order,
                    &mut inverse,
                    matrix.symbolic(),
                    Default::default(),
                    MemStack::new(&mut memory),
                )?;
            }
        }
        Ok(order)
    }

    /// For the columns alone, as QR needs.
    pub(crate) fn column_order(&self, ordering: Ordering) -> Result<Vec<usize>> {
        let mut order: Vec<usize> = (0..self.columns).collect();
        if ordering != Ordering::Natural {
            let (matrix, mut inverse) = (self.compressed::<f64>()?, order.clone());
            let need = colamd::order_scratch::<usize>(self.rows, self.columns, matrix.compute_nnz());
            let mut memory = workspace(&[need])?;
            colamd::order(&mut order, &mut inverse, matrix.symbolic(), Default::default(), MemStack::new(&mut memory))?;
        }
        Ok(order)
    }

    fn reverse_cuthill_mckee(&self) -> Vec<usize> {
        let mut neighbours = vec![Vec::new(); self.columns];
        for &(i, j, _) in self.entries.iter().filter(|(i, j, _)| i != j) {
            neighbours[i].push(j);
            neighbours[j].push(i);
        }
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
        }
        let degrees: Vec<usize> = neighbours.iter().map(Vec::len).collect();
        let mut roots: Vec<usize> = (0..self.columns).collect();
        neighbours.iter_mut().chain([&mut roots]).for_each(|nodes| nodes.sort_by_key(|&node| degrees[node]));

        let (mut order, mut is_placed) = (Vec::new(), vec![false; self.columns]);
        let mut is_new = |node: &usize| !std::mem::replace(&mut is_placed[*node], true);
        for root in roots {
            let mut next = order.len();
            order.extend(Some(root).filter(&mut is_new));
            while let Some(&node) = order.get(next) {
                order.extend(neighbours[node].iter().copied().filter(&mut is_new));
                next += 1;
            }
        }
        order.reverse();
        order
    }
}
