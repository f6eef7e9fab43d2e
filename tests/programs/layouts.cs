using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;

Show(Describe(typeof(CStruct)));
Show(Describe(typeof(CUnion)));
Show((Unsafe.SizeOf<CPair<byte>>(), Unsafe.SizeOf<CPair<long>>(), Unsafe.SizeOf<KeyValuePair<byte, Decimal128>>()));
Show(Opaque(new CUnion { Whole = 0x0102030405060708 }) is var union ? (union.Low, union.Real) : default);

IntPtr memory = Marshal.AllocHGlobal(64);
Marshal.StructureToPtr(new CStruct { Flag = true, Letter = 'é', Whole = 5 }, memory, false);
Show((Marshal.ReadByte(memory), Marshal.ReadInt16(memory, 2), Marshal.PtrToStructure<CStruct>(memory).Whole));
// What has been freed is cleared, so that it cannot be freed twice.
Marshal.StructureToPtr(new Named { Name = "name", Number = 7 }, memory, false);
Marshal.DestroyStructure<Named>(memory);
Show((Marshal.ReadIntPtr(memory), Marshal.ReadInt32(memory, 8)));
Marshal.StructureToPtr(new Plain { Number = 7 }, memory, true);
Marshal.DestroyStructure<Plain>(memory);
Show(Marshal.PtrToStructure<Plain>(memory)!.Number);
Try(() => Marshal.StructureToPtr(new object(), memory, false));
Try(() => Marshal.DestroyStructure<Exception>(memory));
Try(() => Marshal.DestroyStructure<Unmarshallable>(memory));
Try(() => Marshal.StructureToPtr(new Unmarshallable { Items = [] }, memory, false));
Try(() => Marshal.PtrToStructure<Unmarshallable>(memory));

ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new("Layouts"), AssemblyBuilderAccess.Run).DefineDynamicModule("Layouts");
int made = 0;
Type[][] fieldLists = [[typeof(byte), typeof(long), typeof(short)], [typeof(byte), typeof(DayOfWeek)], [], [typeof(string)], [typeof(DateTime)], [typeof(KeyValuePair<int, DateTime>)]];
foreach (int? kind in new int?[] { 0, 1, 2, null })
    Show(fieldLists.Select(fields => Outcome(() => Describe(Make(kind, typeof(ValueType), fields)))));
Try(() => Make(0, typeof(object), [typeof(int)]));

Type Make(int? kind, Type parent, Type[] fields)
{
    TypeBuilder type = module.DefineType($"Made{made++}", TypeAttributes.ExtendedLayout | TypeAttributes.Sealed, parent, PackingSize.Size1, 64);
    if (kind != null)
        type.SetCustomAttribute(new(typeof(ExtendedLayoutAttribute).GetConstructors()[0], [(ExtendedLayoutKind)kind]));
    foreach ((int index, Type field) in fields.Index())
        type.DefineField($"Field{index}", field, FieldAttributes.Public);
    return type.CreateType();
}

static string Describe(Type type) =>
    $"{RuntimeHelpers.SizeOf(type.TypeHandle)} {Marshal.SizeOf(type)} {Text(type.GetFields().Select(field => Marshal.OffsetOf(type, field.Name)))}";

[ExtendedLayout(ExtendedLayoutKind.CStruct)] internal struct CStruct { public bool Flag; public char Letter; public long Whole; }
[ExtendedLayout(ExtendedLayoutKind.CUnion)] internal struct CUnion { public int Low; public long Whole; public double Real; }
[ExtendedLayout(ExtendedLayoutKind.CStruct)] internal struct CPair<T> where T : unmanaged { public byte First; public T Second; }
internal struct Named { public string Name; public int Number; }
internal struct Unmarshallable { public List<int> Items; }
[StructLayout(LayoutKind.Sequential)] internal sealed class Plain { public int Number; }
