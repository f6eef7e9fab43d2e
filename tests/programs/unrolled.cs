using static System.StringComparison;

// What is compiled without a call when a size or a string is known.
string?[] texts = [null, "", "a", "A", "ab", "aB", "abc", "xabc", "abcx", "@[`{", "`{@[", "Content-Type", "content-type", "content\rtype", "CONTENT-TYPES",
    "\u212Aelvin", "Kelvin", "\u017F", "S", "\u0131", "I", "É", "é", "a\0", "\u0141b", "thirty-two characters, no fewer.", "thirty-two characters, no fewer!", "thirty-two characters, no fewer.!"];
foreach (string? text in texts)
{
    Show(new[] { text == "", text == "a", "ab" == text, text != "abc", "a\0".Equals(text), string.Equals(text, "content-type", Ordinal), text == "thirty-two characters, no fewer.",
        text == "thirty-two characters, no fewer.!", "a".Equals((object?)text) }, $"[{text}] equals");
    Show(new[] { "a".Equals(text, OrdinalIgnoreCase), "AB".Equals(text, OrdinalIgnoreCase), "@[`{".Equals(text, OrdinalIgnoreCase), string.Equals(text, "Content-Type", OrdinalIgnoreCase),
        "kelvin".Equals(text, OrdinalIgnoreCase), "s".Equals(text, OrdinalIgnoreCase), "i".Equals(text, OrdinalIgnoreCase), "é".Equals(text, OrdinalIgnoreCase) }, $"[{text}] in any case");
    Try(() => new[] { text!.Equals("abc"), text.StartsWith("", Ordinal), text.StartsWith("abc", Ordinal), text.EndsWith("abc", Ordinal), text.EndsWith("", Ordinal), text.EndsWith("B", OrdinalIgnoreCase),
        text.StartsWith("content-", OrdinalIgnoreCase), text.EndsWith("ent-type", OrdinalIgnoreCase), text.StartsWith('a'), text.EndsWith('\0'), text.Contains("b"), "abcx".StartsWith(text, Ordinal) }, $"[{text}] in part");
    Try(() => "a".Equals(text, (StringComparison)6));
}

foreach (int distance in new[] { 1, -3, 70 })
{
    Show(Changed(bytes => Unsafe.CopyBlock(ref bytes[4 + distance], ref bytes[4], 0)));
    Show(Changed(bytes => Unsafe.CopyBlock(ref bytes[74], ref bytes[4 + distance / 70], 3)));
    Show(Changed(bytes => Unsafe.CopyBlockUnaligned(ref bytes[74], ref bytes[distance & 7], 7)));
    Show(Changed(bytes => Unsafe.CopyBlockUnaligned(ref bytes[74], ref bytes[distance & 7], 21)));
    Show(Changed(bytes => Unsafe.CopyBlockUnaligned(ref bytes[74], ref bytes[distance & 7], 64)));
    Show(Changed(bytes => Unsafe.InitBlock(ref bytes[4 + distance], 0xFE, 1)));
    Show(Changed(bytes => Unsafe.InitBlock(ref bytes[4 + distance], 0x81, 3)));
    Show(Changed(bytes => Unsafe.InitBlockUnaligned(ref bytes[4 + distance], 0x80, 5)));
    Show(Changed(bytes => Unsafe.InitBlockUnaligned(ref bytes[4 + distance], 0xA5, 63)));
}
Try(() => Changed(bytes => Unsafe.CopyBlock(ref bytes[0], ref Unsafe.NullRef<byte>(), 4)));

static string Changed(Action<byte[]> change)
{
    byte[] bytes = [.. Enumerable.Range(0, 140).Select(i => (byte)i)];
    change(bytes);
    return Convert.ToHexString(bytes);
}
