public static class Part
{
    // Small enough to be inlined, and easy to find in the file.
    public static int Number() => 0x41414141;
}
