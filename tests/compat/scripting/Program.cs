// A few seconds of JavaScript, for the benchmark.
Console.WriteLine(new Jint.Engine().Evaluate("""
    const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    let total = 0;
    for (let round = 0; round < 30; round++) {
        const rows = Array.from({ length: 5000 }, (_, i) => ({ id: i, name: 'row ' + (i * 7919 % 5000) }));
        rows.sort((a, b) => a.name < b.name ? -1 : 1);
        total += JSON.parse(JSON.stringify(rows)).filter(row => /7$/.test(row.name)).reduce((sum, row) => sum + row.id, 0) + fibonacci(21);
    }
    total
    """));
