// Follows the code under test, and prints the result of each example as a literal.
#[allow(dead_code)]
mod conductor {
    pub enum Given { Null, Bool(bool), Whole(i128), Real(f64), Text(&'static str), List(Vec<Given>) }
    use Given::*;
    pub trait Taken: Sized { fn of(given: Given) -> Option<Self>; }
    macro_rules! taken { ($($kind:ty),* => $pattern:pat => $made:expr) => { $(impl Taken for $kind {
        fn of(given: Given) -> Option<Self> { if let $pattern = given { $made } else { None } }
    })* } }
    taken!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => Whole(n) => n.try_into().ok());
    taken!(bool => Bool(flag) => Some(flag));
    taken!(char => Text(text) => text.parse().ok());
    taken!(String, &str => Text(text) => Some(text.into()));
    taken!(&String => Text(text) => Some(Box::leak(Box::new(text.to_string()))));
    impl Taken for f64 {
        fn of(given: Given) -> Option<Self> { match given { Whole(n) => Some(n as f64), Real(n) => Some(n), _ => None } }
    }
    impl Taken for f32 { fn of(given: Given) -> Option<Self> { f64::of(given).map(|n| n as f32) } }
    impl<T: Taken> Taken for Vec<T> {
        fn of(given: Given) -> Option<Self> { if let List(all) = given { all.into_iter().map(T::of).collect() } else { None } }
    }
    macro_rules! lent { ($($kind:ty),*) => { $(impl<'a, T: Taken> Taken for $kind {
        fn of(given: Given) -> Option<Self> {
            let kept: &'a mut Vec<T> = Box::leak(Box::new(Vec::of(given)?));
            Some(kept)
        }
    })* } }
    lent!(&'a [T], &'a mut [T], &'a Vec<T>, &'a mut Vec<T>);
    impl<T: Taken> Taken for Option<T> {
        fn of(given: Given) -> Option<Self> { if let Null = given { Some(None) } else { T::of(given).map(Some) } }
    }
    impl<A: Taken, B: Taken> Taken for (A, B) {
        fn of(given: Given) -> Option<Self> {
            let mut all = if let List(all) = given { all.into_iter() } else { return None };
            Some((A::of(all.next()?)?, B::of(all.next()?)?))
        }
    }
    pub fn report<T: std::fmt::Debug>(result: Option<T>) {
        println!("\n#result# {}", result.map_or("?".to_string(), |value| format!("{:?}", value)));
    }
}

fn main() {
    #[allow(unused_imports)]
    use conductor::{report, Given::*, Taken};
/* the calls */
}
