// What the host and its plugins share.
public interface IPlugin
{
    string Run(string task);
}
