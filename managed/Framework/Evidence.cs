using System;
using System.Collections;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Security.Policy;

namespace Cloister;

/// <summary>Evidence keeps what is put in it. Nothing is granted on the strength of it.</summary>
[Extends("System.Security.Policy.Evidence", Scope.FrameworkPrograms)]
internal static class EvidenceMembers
{
    private static readonly ConditionalWeakTable<Evidence, ArrayList> OfHost = [], OfAssembly = [];

    private static ArrayList Host(Evidence evidence) => OfHost.GetOrCreateValue(evidence);
    private static ArrayList Assembly(Evidence evidence) => OfAssembly.GetOrCreateValue(evidence);

    public static void Ctor(Evidence _) { }
    public static void Ctor(Evidence evidence, Evidence? other) => Merge(evidence, other);

    extension(Evidence evidence)
    {
        public int Count => Host(evidence).Count + Assembly(evidence).Count;

        public void AddHost(object id) => Host(evidence).Add(id);
        public void AddAssembly(object id) => Assembly(evidence).Add(id);
        public IEnumerator GetHostEnumerator() => Host(evidence).GetEnumerator();
        public IEnumerator GetAssemblyEnumerator() => Assembly(evidence).GetEnumerator();
        public IEnumerator GetEnumerator() => Host(evidence).ToArray().Concat(Assembly(evidence).ToArray()).GetEnumerator();
        public Evidence? Clone() => new(evidence);

        public void Merge(Evidence? other)
        {
            Host(evidence).AddRange(other == null ? Array.Empty<object>() : Host(other));
            Assembly(evidence).AddRange(other == null ? Array.Empty<object>() : Assembly(other));
        }
    }
}

[Extends("System.Security.Policy.EvidenceBase", Scope.FrameworkPrograms)]
internal static class EvidenceBaseMembers
{
    public static void Ctor(EvidenceBase _) { }
}
