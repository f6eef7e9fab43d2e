// This assembly and the plugin refer to each other. The plugin is compiled against an outline of it.
public static class Partner
{
#if OUTLINE
    public static int Version() => 0;
#else
    public static int Version() => Plugin.Data.Current;
#endif
}
