# Classes, pipelines, regular expressions, JSON, XML, compiled C#, parallel runspaces and errors.
class Shape {
    [double]$Side
    Shape([double]$side) { $this.Side = $side }
    [double] Area() { return $this.Side * $this.Side }
}
1..4 | ForEach-Object { [Shape]::new($_).Area() } | Measure-Object -Sum | Select-Object -ExpandProperty Sum
'a1b22c333' -split '\d+' -join '|'
[ordered]@{ name = 'x'; list = 1, 2.5, $null } | ConvertTo-Json -Compress
([xml]'<a><b c="d"/></a>').a.b.c
'id,kind', '1,x', '2,y', '3,x' | ConvertFrom-Csv | Group-Object kind | Format-Table Name, Count | Out-String -Width 40
Add-Type 'public static class Twice { public static int Of(int n) => 2 * n; }'
[Twice]::Of(21)
1..6 | ForEach-Object -Parallel { $_ * $_ } | Sort-Object | Join-String -Separator ' '
try { 1 / 0 } catch { $_.Exception.InnerException.GetType().Name }
$sum = 0
foreach ($i in 1..200000) { $sum += $i % 7 }
$sum
/bin/echo native
exit 3
