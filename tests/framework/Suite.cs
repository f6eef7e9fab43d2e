// Tests for NUnit 2, NUnit 3 or xunit to run: one of each outcome.
using System;
using System.Configuration;
#if XUNIT
using System.Threading.Tasks;
using Xunit;
using Test = Xunit.FactAttribute;
#else
using NUnit.Framework;

[TestFixture]
#endif
public class Suite
{
    [Test]
    public void Passes() => Assert.False(AppDomain.CurrentDomain.IsDefaultAppDomain());

    [Test]
    public void Fails() => Assert.True(ConfigurationManager.AppSettings["absent"] != null, "as it should");

    [Test]
    public void ReadsConfiguration() => Assert.True(ConfigurationManager.AppSettings["colour"] == "green");

#if XUNIT
    [Test(Timeout = 200)]
    public Task TimesOut() => Task.Delay(20000);
#else
    [Test, Timeout(200)]
    public void TimesOut()
    {
        while (true)
            GC.KeepAlive(this);
    }
#endif
}
