unit third;
{$mode objfpc}
interface
implementation
uses SysUtils;
initialization
  writeln('init third');
  if ParamStr(1) = 'third' then raise Exception.Create('boom');
finalization
  writeln('fini third');
end.
