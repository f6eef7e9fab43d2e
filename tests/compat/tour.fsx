// Unions, tail calls, sequences, async, quotations and formatting.
type Tree = Leaf | Node of Tree * int * Tree
let rec insert n = function
    | Leaf -> Node(Leaf, n, Leaf)
    | Node(l, v, r) -> if n < v then Node(insert n l, v, r) else Node(l, v, insert n r)
let rec even n = n = 0 || odd (n - 1)
and odd n = n <> 0 && even (n - 1)
printfn "%A" (List.foldBack insert [ 3; 1; 2 ] Leaf)
printfn "%b" (even 10_000_000)
printfn "%A" ([ for n in 1..4 -> async { return n * n } ] |> Async.Parallel |> Async.RunSynchronously)
printfn "%O" (Seq.initInfinite bigint |> Seq.skip 1 |> Seq.take 25 |> Seq.reduce (*))
printfn "%A" (Linq.RuntimeHelpers.LeafExpressionConverter.EvaluateQuotation <@ 6 * 7 @>)
