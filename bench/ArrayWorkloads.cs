using System;

// Loops over arrays and spans that a compiler can vectorise.
internal static partial class Workloads
{
    public static long ScaleAndAdd()
    {
        float[] x = new float[4000], y = new float[4000];
        for (int i = 0; i < x.Length; i++)
            x[i] = i % 17;
        for (int round = 0; round < 3000; round++)
            for (int i = 0; i < x.Length; i++)
                y[i] = y[i] * 0.5f + x[i];
        return (long)y[1234];
    }

    public static long CountAndSum()
    {
        long total = 0;
        for (int round = 0; round < 40; round++)
            total += SumAbove(Numbers, round << 18);
        return total;
    }

    public static long BlurImage()
    {
        const int Width = 640, Height = 480;
        byte[] from = new byte[Width * Height], to = new byte[Width * Height];
        for (int i = 0; i < from.Length; i++)
            from[i] = (byte)(i * 31 >> 3);
        for (int round = 0; round < 12; round++, (from, to) = (to, from))
            for (int y = 1; y < Height - 1; y++)
                for (int x = 1; x < Width - 1; x++)
                {
                    int at = y * Width + x;
                    to[at] = (byte)((from[at - Width] + from[at + Width] + from[at - 1] + from[at + 1]) >> 2);
                }
        return from[100 * Width + 100];
    }

    private static long SumAbove(int[] values, int floor)
    {
        long sum = 0;
        foreach (int value in values)
            sum += value > floor ? value : 0;
        return sum;
    }
}
